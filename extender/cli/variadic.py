"""Lets `--from` take several files, as a shell pattern gives them. The parser only knows options with one value."""

from typing import Any

from typer.core import TyperCommand

_OPTION = "--from"


class VariadicCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = [each for each in self.params if each.param_type_name == "option"]
        with_value = {name for each in options if not getattr(each, "is_flag", False) for name in each.opts}
        wanted = sum(each.required for each in self.params if each.param_type_name == "argument")

        extra: list[int] = []
        option = ""
        for at, word in enumerate(args):
            if at and args[at - 1] in with_value:
                continue
            if word.startswith("-") and word != "-":
                option = word.partition("=")[0]
            elif option == _OPTION:
                extra.append(at)
            else:
                wanted -= 1
        # An argument that was given nowhere else is the last word after the files.
        files = set(extra[: len(extra) - max(wanted, 0)])
        spread = [part for at, word in enumerate(args) for part in ((_OPTION, word) if at in files else (word,))]
        return super().parse_args(ctx, spread)
