autocmd BufRead,BufNewFile *.tstone setlocal filetype=touchstone
