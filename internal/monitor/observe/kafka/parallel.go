package kafka

import "sync"

// inParallel does each key's work at the same time and waits for all of it.
func inParallel[K comparable, V any](work map[K]V, do func(K, V)) {
	var all sync.WaitGroup
	for key, value := range work {
		all.Go(func() { do(key, value) })
	}
	all.Wait()
}
