setlocal commentstring=#\ %s expandtab shiftwidth=2
