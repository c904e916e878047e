// Package saved is the seam through which the monitor's parts outlive a restart.
package saved

// Cluster tells apart two clusters that were given one name. The zero Cluster holds what belongs to none, which all copies share.
type Cluster struct {
	Name string
	// Identity is the cluster's own ID or, where it has none, a digest of its address.
	Identity string
}

// Change sets one value of a cluster. A nil Value deletes it.
type Change struct {
	// Kind belongs to one part of the monitor, which also chooses the keys and the values' format.
	Kind, Key string
	Value     []byte
}

// State keeps small values. It reports its own failures, so that its users go on as if nothing had been kept.
type State interface {
	// Load returns a cluster's values of one kind, by key.
	Load(cluster Cluster, kind string) map[string][]byte
	// Save makes all the changes or none, in the order of the calls. It does not wait.
	Save(cluster Cluster, changes ...Change)
	// Flush waits a short time at most for all that was saved to be safe from a kill.
	Flush()
}
