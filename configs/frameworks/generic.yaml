# No framework's quirks: the ideal step, and any plan
#
# Every figure has the value that docs/reference/scenario.md gives as its default.
memory: {}
time: {}
