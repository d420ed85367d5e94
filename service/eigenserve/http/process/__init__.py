"""Starting, reloading and stopping the server's processes."""
