"""Runs untrusted commands under bubblewrap. It knows nothing of Harbor, cases or graders."""
