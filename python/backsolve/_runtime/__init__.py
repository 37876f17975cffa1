"""What a call needs of the process and the machine: threads, memory, files and optional packages."""
