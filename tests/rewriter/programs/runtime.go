// Uses what Go's runtime does by reading its own tables: stack growth, collection, preemption,
// tracebacks and turning a fault into a panic.
package main

import (
	"fmt"
	"runtime"
	"sort"
	"sync"
	"sync/atomic"
)

type node struct {
	next  *node
	value int
}

func deep(n int) *node {
	if n == 0 {
		return nil
	}
	return &node{deep(n - 1), n}
}

//go:noinline
func third(list *node) (value int, failure interface{}) {
	defer func() { failure = recover() }()
	if list.value > 0 {
		value = list.next.next.value
	}
	return
}

func main() {
	var stop int32
	go func() {
		for atomic.LoadInt32(&stop) == 0 {
		}
	}()
	var group sync.WaitGroup
	sums := make([]int, 8)
	for i := range sums {
		group.Add(1)
		go func(i int) {
			defer group.Done()
			for list := deep(20000 * (8 - i)); list != nil; list = list.next {
				sums[i] += list.value
			}
			runtime.GC()
		}(i)
	}
	group.Wait()
	atomic.StoreInt32(&stop, 1)
	sort.Ints(sums)
	fmt.Println(sums)
	fmt.Println(third(deep(3)))
	fmt.Println(third(deep(1)))
	pc, _, line, _ := runtime.Caller(0)
	fmt.Println(runtime.FuncForPC(pc).Name(), line)
}
