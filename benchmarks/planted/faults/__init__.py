"""Planted faults. Every module in this folder is imported, so a new file needs no entry elsewhere.

    @fault("geometry", "Conv MaxPool", case("Conv", ramp(1, 1, 5), row(1, 10), strides=[2]))
    class NameOfTheFault(Fault):
        '''What goes wrong, and when.'''

        def step_of_the_correct_backend(self, ...): ...

The arguments are the category, the operators touched, and a witness on which the fault shows. To end or stall
the process call `self.abort()` or `self.hang()`, which tests can defuse.
"""
