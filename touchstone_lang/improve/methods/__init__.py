"""The methods that ship with Touchstone. Like any others, they only ever run as programs in the sandbox."""
