import sys
from itertools import count


def interrupted(call, n_lines, files):
    """Run `call`, with Ctrl-C arriving after that many lines of these files. Says whether it arrived."""
    lines = count()

    def trace(frame, event, _):
        if frame.f_code.co_filename not in files:
            return None
        if event == "line" and next(lines) == n_lines:
            raise KeyboardInterrupt
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(previous)
    return False
