"""`python -m depthsight`, which is also what `torchrun -m` starts."""

from depthsight.cli.main import main

if __name__ == "__main__":
    main()
