"""The `robustkernel` program."""

from robustkernel._cli.app import app


def main() -> None:
    # On Windows, Typer would match a glob for columns, such as mrna_*, against file names.
    app(prog_name="robustkernel", windows_expand_args=False)


if __name__ == "__main__":
    main()
