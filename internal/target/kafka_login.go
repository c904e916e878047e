package target

import (
	"fmt"
	"slices"

	"github.com/headway/headway/internal/flagset"
)

// checkClientPairing refuses to log in at other brokers than the client's settings were given with.
func (r *Resolver) checkClientPairing(s *settings, k Kafka) error {
	if k.client.origin.Level == k.origin.Level || !k.client.secured() {
		return nil
	}
	own := r.brokersOfClient(s, k.client)
	if len(own) == 0 || overlap(own, k.Brokers) { // Settings that were given with no brokers are for any.
		return nil
	}
	return fmt.Errorf("%s is for %s, but %s names %s, which may be another cluster: "+
		"drop one, or give the brokers and the client's settings in the same place",
		k.client.origin, own[0], s.origin(brokersFlag), k.Brokers[0])
}

// brokersOfClient returns the brokers that the client's settings were given with, though others may outrank them.
func (r *Resolver) brokersOfClient(s *settings, c client) []string {
	fromVariable := c.origin.Level == flagset.Environment
	beside := s.client.brokersBeside
	if fromVariable {
		beside = r.variablesAlone().bootstrap
	}
	switch {
	case len(beside) > 0:
		return givenBrokers(beside)
	case len(c.Brokers) > 0 || !fromVariable:
		return givenBrokers(c.Brokers)
	}
	return r.replacedAddresses(s)
}

// checkClientIsForOne keeps a login meant for one cluster from going to the others of a file.
func (s *settings) checkClientIsForOne(chosen, listed int) error {
	for _, name := range []string{javaFlag, kcatFlag} {
		switch origin := s.origin(name); {
		case origin.Level == flagset.CommandLine && chosen > 1:
			return fmt.Errorf("%s is for one cluster, but %s has several: choose one with --cluster, or set %s in the file",
				origin, s.configFile, name)
		case origin.Level == flagset.Environment && s.clientLevel() == flagset.Environment && listed > 1:
			return fmt.Errorf("%s is for one cluster, but %s has several: unset it, and set %s in the file", origin, s.configFile, name)
		}
	}
	return nil
}

// checkLoginVariable keeps a secret that the client's settings left to a variable, as to a JAAS file in KAFKA_OPTS,
// from a cluster that it may not have been set for.
func (r *Resolver) checkLoginVariable(s *settings, broker Broker) error {
	k, _ := broker.(Kafka)
	variable := k.client.LoginVariable
	if variable == "" {
		return nil
	}
	advice := "put this cluster's own in sasl.jaas.config, in " + k.client.origin.Name
	if kafkas := slices.DeleteFunc(slices.Clone(r.listed), (*settings).namesRabbitMQ); len(kafkas) > 1 {
		return fmt.Errorf("cluster %s would log in with the secret from %s, which is for one cluster, but %s has several: %s",
			s.clusterName(), variable, s.configFile, advice)
	}
	own := givenBrokers(r.variablesAlone().bootstrap)
	if len(own) == 0 && s.clientLevel() == flagset.CommandLine {
		own = r.replacedAddresses(s)
	}
	if len(own) == 0 || overlap(own, k.Brokers) {
		return nil
	}
	return fmt.Errorf("the secret from %s is for %s, but %s names %s, which may be another cluster: %s",
		variable, own[0], k.origin, k.Brokers[0], advice)
}
