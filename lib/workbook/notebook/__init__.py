"""What a cell calls: the set-up, `%%server`, `connect` and display, and the kernel's hooks."""
