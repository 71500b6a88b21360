# The variables that afl.s looks for. Data has to come after all code.

variable:                           # afl-fuzz looks for the name, with its terminator, in the file
    .ascii "__AFL_SHM_ID="
    .asciz "__AFL_SHM_ID"
dump_variable:
    .ascii "AFL_DUMP_MAP_SIZE="
