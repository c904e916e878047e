package target

import (
	"github.com/headway/headway/internal/config"
	"github.com/headway/headway/internal/flagset"
)

// The relay's file is flat: its keys are the relay's own flags, and it lists no clusters. The relay reads it, decides whether it
// consumes from Kafka, and only then resolves that.

// ReadFlatFile fills in the command's flags from --config, if that is given, and returns the file's settings.
func (r *Resolver) ReadFlatFile() (config.Section, error) {
	s := r.own
	if s.configFile == "" {
		return config.Section{}, nil
	}
	top, err := readTop(s.configFile)
	if err != nil {
		return top, err
	}
	if err := top.Allow(s.flags.Keys(clientKey)); err != nil {
		return top, err
	}
	s.top = top
	return top, s.readSection(top, flagset.FileTop)
}

// ClientMapping is the origin of the file's key client, if that is what gives the Kafka client's settings.
func (r *Resolver) ClientMapping() flagset.Origin {
	if client := r.own.client; client.mapping.Given() {
		return flagset.KeyOrigin(client.mapping, client.section)
	}
	return flagset.Origin{}
}

// ResolveFlat returns the one Kafka cluster, after ReadFlatFile.
func (r *Resolver) ResolveFlat() (*Target, error) {
	cluster, err := r.resolveCluster(r.own, Input{})
	if err != nil {
		return nil, err
	}
	return r.target(cluster), nil
}

// Unresolved is in place of ResolveFlat when the command reaches its broker by flags of its own. The Target has only a name and a file.
func (r *Resolver) Unresolved() *Target { return r.target(r.own.cluster(Kafka{}, nil)) }
