"""One module a command, each exporting `command`."""
