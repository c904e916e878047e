package store

import (
	"bytes"
	"maps"

	"github.com/headway/headway/internal/monitor/saved"
)

// values are all the saved state, which is small.
type values struct {
	kinds map[kindKey]map[string][]byte
	// unwritten has the latest change of each value that the file lacks. Nil deletes it.
	unwritten map[valueKey][]byte
	// copied are the keys that a Copy began with.
	copied map[valueKey]bool
}

type kindKey struct {
	cluster saved.Cluster
	kind    string
}

type valueKey struct {
	kindKey
	key string
}

func newValues() values {
	return values{kinds: map[kindKey]map[string][]byte{}, unwritten: map[valueKey][]byte{}}
}

func (v *values) set(k valueKey, value []byte) {
	if value == nil {
		delete(v.kinds[k.kindKey], k.key)
		return
	}
	if v.kinds[k.kindKey] == nil {
		v.kinds[k.kindKey] = map[string][]byte{}
	}
	v.kinds[k.kindKey][k.key] = value
}

// Load implements [saved.State].
func (s *Store) Load(cluster saved.Cluster, kind string) map[string][]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := map[string][]byte{}
	for key, value := range s.values.kinds[kindKey{cluster, kind}] {
		found[key] = bytes.Clone(value)
	}
	return found
}

// Save implements [saved.State].
func (s *Store) Save(cluster saved.Cluster, changes ...saved.Change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, change := range changes {
		k, value := valueKey{kindKey{cluster, change.Kind}, change.Key}, bytes.Clone(change.Value)
		s.values.set(k, value)
		// A file that stays away must not make this grow with every key that has come and gone.
		if s.values.unwritten[k] = value; value == nil && len(s.values.unwritten) > mostQueued {
			delete(s.values.unwritten, k)
		}
	}
	s.wakeWriter()
}

// adopt joins the values of a file that has just been opened to those in memory, which are newer.
func (v *values) adopt(inFile map[valueKey][]byte) {
	for kind, byKey := range v.kinds {
		for key, value := range byKey {
			v.unwritten[valueKey{kind, key}] = value
		}
	}
	for k, value := range inFile {
		if _, changed := v.unwritten[k]; !changed {
			v.set(k, value)
		}
	}
}

// refresh takes the values as others have left them, but for the changes that have yet to be written.
func (v *values) refresh(stored map[valueKey][]byte) {
	clear(v.kinds)
	maps.Copy(stored, v.unwritten)
	for k, value := range stored {
		v.set(k, value)
	}
}

func (v *values) noteCopied() {
	v.copied = map[valueKey]bool{}
	for kind, byKey := range v.kinds {
		for key := range byKey {
			v.copied[valueKey{kind, key}] = true
		}
	}
}

// takeChanges adds what another copy changed by itself. A stored value that it never saw stands: that may be an incident which was
// announced, and the other's first doubts about the same group would leave it open for good.
func (v *values) takeChanges(other *values) {
	for k, value := range other.unwritten {
		if _, stored := v.kinds[k.kindKey][k.key]; !stored || other.copied[k] {
			v.set(k, value)
			v.unwritten[k] = value
		}
	}
}

func readValues(t *transaction, own scope) map[valueKey][]byte {
	var k valueKey
	var value []byte
	all := map[valueKey][]byte{}
	t.each("SELECT cluster, identity, kind, name, value FROM state WHERE $1 OR cluster = $2", []any{own.all, own.cluster},
		[]any{&k.cluster.Name, &k.cluster.Identity, &k.kind, &k.key, &value},
		func() error { all[k] = append([]byte{}, value...); return nil })
	return all
}

func writeValues(t *transaction, changed map[valueKey][]byte) {
	for k, value := range changed {
		key := append([]byte{}, k.key...) // Names may be any bytes.
		if value == nil {
			t.exec("DELETE FROM state WHERE cluster = $1 AND identity = $2 AND kind = $3 AND name = $4",
				k.cluster.Name, k.cluster.Identity, k.kind, key)
			continue
		}
		t.exec(`INSERT INTO state (cluster, identity, kind, name, value) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (cluster, identity, kind, name) DO UPDATE SET value = excluded.value`,
			k.cluster.Name, k.cluster.Identity, k.kind, key, value)
	}
}
