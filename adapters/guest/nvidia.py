"""Facts about an NVIDIA GPU that frameworks do not tell."""

import subprocess


def nvidia_smi(field: str) -> str:
    """One of nvidia-smi's fields, such as driver_version, for the first GPU."""
    query = ["nvidia-smi", "--query-gpu=" + field, "--format=csv,noheader"]
    try:
        return subprocess.check_output(query, timeout=30).decode().partition("\n")[0].strip() or "unknown"
    except (OSError, subprocess.SubprocessError):
        return "unknown"
