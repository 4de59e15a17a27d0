"""An ONNX backend with faults planted in it, on which the suite's fault-finding is measured.

It shares no code with convform or `onnx.reference`, so a mistake in either cannot cancel out here.
`correct/` is the backend, `faults/` holds subclasses that must be caught, and `legal/` holds subclasses that
must never be blamed. `backend.py` picks one by the environment variable `PLANTED`.
`gradient_adapter.py` does the same for faults in the backward passes of `gradients.py`.
"""
