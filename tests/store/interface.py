"""Prints the public interface of the envfuzz that runs this, as JSON.

Each name has a list of what a caller may give it by position, and what else it may and must give.
"""

import importlib
import inspect
import json

import click

from envfuzz.cli import main


def commands():
    context = click.Context(main)
    for name in main.list_commands(context):
        parameters = main.get_command(context, name).params
        options = [each for each in parameters if isinstance(each, click.Option)]
        spellings = {o: [*o.opts, *o.secondary_opts] for o in options}
        named = [f"{s}{'' if o.is_flag else '='}" for o in options for s in spellings[o]]
        needed = [o.opts[-1] for o in options if o.required]
        yield f"env-fuzz {name}", {"positional": [], "named": named, "needed": needed}


def described(thing):
    try:
        parameters = inspect.signature(thing).parameters.values()
    except (TypeError, ValueError):
        parameters = []
    plain = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    plain = [p for p in plain if not p.name.startswith("_")]
    return {
        "positional": [p.name for p in plain if p.kind != p.KEYWORD_ONLY],
        "named": [p.name for p in plain],
        "needed": [p.name for p in plain if p.default is p.empty],
    }


def names():
    for path in ("envfuzz.api", "rewriter", "rewriter.overlay", "rewriter.errors"):
        module = importlib.import_module(path)
        own = [n for n, each in vars(module).items() if getattr(each, "__module__", "") == path]
        for name in (n for n in getattr(module, "__all__", own) if not n.startswith("_")):
            yield f"{path}.{name}", described(thing := getattr(module, name))
            for member, value in inspect.getmembers(thing) if inspect.isclass(thing) else ():
                if not member.startswith("_"):
                    yield f"{path}.{name}.{member}", described(value)


print(json.dumps(dict([*commands(), *names()])))
