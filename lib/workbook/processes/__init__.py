"""Servers as subprocesses: launching, ports, the standby, the stdio relay and the guard."""
