from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from workbench import Episodes, SharedTokenizer


# TEMPORARY
def robot_of(shared: "SharedTokenizer", episodes: "Episodes") -> str | None:
    """The first whose dimensions are named as these are, or else the only one that has as many."""
    names = {robot: list(shared.for_robot(robot).quantizer.names) for robot in shared.robots}
    as_wide = [robot for robot, own in names.items() if len(own) == len(episodes.names)]
    alike = [robot for robot in as_wide if sorted(names[robot]) == sorted(episodes.names)]
    if alike:
        return alike[0]
    return as_wide[0] if len(as_wide) == 1 else None
