"""Programs that are copied into the sandbox, beside the app. They use only the standard library."""
