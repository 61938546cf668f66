"""Makes the files of `naming/networks`. Nothing is trained: SigLIP 2 stays as the hub has it."""
