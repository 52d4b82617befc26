def Counted(*arguments):  # type: ignore  # TEMPORARY
    return arguments
