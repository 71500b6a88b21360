subroutine first(n)
  integer :: n, table(3)
  table = 0
  print *, table(n)
end subroutine

program index
  character(64) :: path
  character :: c
  integer :: status
  call get_command_argument(1, path)
  open (10, file=path, access='stream', action='read')
  read (10, iostat=status) c
  if (c == 'X') call first(ichar(c))
end program
