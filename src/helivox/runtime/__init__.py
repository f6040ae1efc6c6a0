"""What every process needs: settings, logs, threads and child processes."""
