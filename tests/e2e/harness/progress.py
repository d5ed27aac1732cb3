"""Commands on a pseudo-terminal, and what is left on its screen."""

import sys

# Gives a command a terminal, and copies what it shows to standard output.
SPAWN = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))"
IN_TERMINAL = [sys.executable, "-c", SPAWN]


def screen_of(shown):
    """The text that stays, after each carriage return has let a line be written over."""
    screen = []
    for line in shown.split("\r\n"):
        screen.append("")
        for text in line.split("\r"):
            screen[-1] = text + screen[-1][len(text) :]
    return "\n".join(line.rstrip() for line in screen)
