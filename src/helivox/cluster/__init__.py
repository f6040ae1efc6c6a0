"""What the services share: settings, the work queue, access control and metrics."""
