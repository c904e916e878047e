package dlq

// frequent finds the commonest of any number of keys in bounded memory, by the
// method of Misra and Gries. It holds every key that was more than one in
// maxKinds of those added. Its weights are not their counts.
type frequent[K comparable] map[K]int64

func (f frequent[K]) add(key K) {
	if f[key] > 0 || len(f) < maxKinds {
		f[key]++
		return
	}
	for counted := range f {
		f[counted]--
		if f[counted] == 0 {
			delete(f, counted)
		}
	}
}
