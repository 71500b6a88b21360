package main

import "os"

var table = []byte{1, 2, 3}

//go:noinline
func first(data []byte) byte { return table[data[0]] }

//go:noinline
func second(data []byte) byte { return table[data[0]+1] }

func main() {
	data, _ := os.ReadFile(os.Args[1])
	if len(data) > 0 && data[0] == 'X' {
		first(data)
	} else if len(data) > 0 && data[0] == 'Y' {
		second(data)
	}
	os.Stderr.Write(data)
}
