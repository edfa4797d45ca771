if exists("b:current_syntax")
  finish
endif

" Where two patterns match at one place, the later wins.
syntax match touchstoneBlock /^\s*\zs\h\w*\ze\%(\s*{\|\s\+\%(\h\w*\s*[({]\|\h\w*\s\+for\>\|".*{\)\)/
syntax match touchstoneKey /^\s*\zs\h\w*\ze\s*==\@!/
syntax match touchstoneFunction /\<\h\w*\ze(/
syntax match touchstoneKeyword /\.\@1<!\<\%(import\|let\|param\|require\|score\|expect\|vary\|reply\|allow\|deny\|rewrite\)\>:\@!/
syntax match touchstoneKeyword /\.\@1<!\<\%(as\|weight\|when\|for\|in\|if\|else\|and\|or\|not\)\>:\@!/
syntax match touchstoneNumber /\$\?\<\d[0-9_]*\%(\.\d[0-9_]*\)\?\%([eE][+-]\?\d\+\)\?\%(%\|\a*\)/
syntax keyword touchstoneConstant true false null
syntax match touchstoneComment /#.*/
syntax region touchstoneString start=/"/ skip=/\\./ end=/"/ end=/$/ keepend contains=touchstoneEscape,touchstoneTemplate
syntax region touchstoneString start=/"""/ skip=/\\./ end=/"""/ keepend contains=touchstoneEscape,touchstoneTemplate
syntax region touchstoneString start=/\<r"/ end=/"/ end=/$/
syntax region touchstoneString start=/\<r"""/ end=/"""/
syntax match touchstoneEscape /\\./ contained
syntax region touchstoneTemplate start=/{[{%]/ end=/[}%]}/ contained
syntax sync fromstart

highlight default link touchstoneBlock Type
highlight default link touchstoneKey Identifier
highlight default link touchstoneFunction Function
highlight default link touchstoneKeyword Keyword
highlight default link touchstoneNumber Number
highlight default link touchstoneConstant Constant
highlight default link touchstoneComment Comment
highlight default link touchstoneString String
highlight default link touchstoneEscape SpecialChar
highlight default link touchstoneTemplate PreProc

let b:current_syntax = "touchstone"
