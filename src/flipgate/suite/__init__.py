"""What people write: tasks, settings, policies and the catalog. Also the lock."""
