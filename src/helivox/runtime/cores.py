"""How many cores this process may use."""


def core_count() -> int:
    """Within the container's CPU limit, which `os.process_cpu_count` does not know."""
    from loky import cpu_count

    return int(cpu_count())
