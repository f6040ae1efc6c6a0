"""From the results of a job's tasks to its report."""
