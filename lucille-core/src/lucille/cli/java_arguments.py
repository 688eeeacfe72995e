"""Translates Java Lucille's command line, such as `-Dconfig.file=ingest.conf -validate`, into ours."""

_MODES = ("-external", "-distributed")
_COMMANDS = ("-render", "-validate")


def translate(arguments: list[str]) -> list[str]:
    first = arguments[0] if arguments else ""
    if first == "run":
        rest = arguments[1:]
    elif first.startswith("-D") or first.lower() in _MODES + _COMMANDS:
        rest = arguments
    else:
        return arguments
    flags = [argument.lower() for argument in rest if argument.lower() in _MODES + _COMMANDS]
    rest = [argument for argument in rest if argument.lower() not in flags]
    if "-validate" in flags:
        return ["validate", *rest, *(["--render"] if "-render" in flags else [])]
    if "-render" in flags:
        return ["render", *rest]
    return ["run", *rest, *(f"-{flag}" for flag in flags)]
