"""Whether `helivox transcribe` prints the same with and without --server, on every dev file."""

from benchmarks.common import (
    CONDITIONS,
    LANGUAGES,
    arguments,
    dev_rows,
    helivox,
    print_header,
    print_row,
    stack,
)


def main() -> None:
    args = arguments(__doc__).parse_args()
    print_header("condition", "files", "segments", "JSON lines that differ")
    with stack(args.model) as server:
        for name in "air", *CONDITIONS:
            rows = [row for language in LANGUAGES for row in dev_rows(args.corpus, language, name)]
            words = ["transcribe", *(row.audio for row in rows)]
            words += ["--model", args.model, "--format", "jsonl"]
            local = helivox(*words).splitlines()
            remote = helivox(*words, "--server", server).splitlines()
            print_row(name, len(rows), len(local), len(set(local) ^ set(remote)))


if __name__ == "__main__":
    main()
