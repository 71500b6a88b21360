// Goroutines sum the lines of a file, while a timer and the collector run. It uses cgo.
package main

// #include <unistd.h>
import "C"

import (
	"fmt"
	"math/rand"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"
)

func main() {
	text, _ := os.ReadFile(os.Args[1])
	lines := strings.Split(string(text), "\n")
	sums := make(chan int)
	for _, line := range lines {
		go func(line string) {
			sum := 0
			for _, word := range strings.Fields(line) {
				var value int
				fmt.Sscan(word, &value)
				sum += value
			}
			C.usleep(100)
			time.Sleep(time.Millisecond)
			sums <- sum
		}(line)
	}
	runtime.GC()
	for range lines {
		fmt.Println(<-sums)
	}
	echoed, _ := exec.Command("echo", "child").Output()
	fmt.Println(string(echoed), rand.New(rand.NewSource(time.Now().UnixNano())).Int())
}
