package clientfile_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway"
	"github.com/headway/headway/kafka"
	"github.com/headway/headway/kafka/clientfile"
)

// One file serves a producer and a consumer.
func Example() {
	path, stop := securedCluster()
	defer stop()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	file, err := clientfile.Load(path)
	if err != nil {
		log.Panic(err)
	}
	for _, note := range file.Notes {
		fmt.Println(note)
	}

	producer, err := kgo.NewClient(append(file.Options, kgo.SeedBrokers(file.Brokers...))...)
	if err != nil {
		log.Panic(err)
	}
	defer producer.Close()
	if err := producer.ProduceSync(ctx, &kgo.Record{Topic: "orders", Value: []byte("placed")}).FirstErr(); err != nil {
		log.Panic(err)
	}

	consumer, err := headway.New(
		kafka.Source{Brokers: file.Brokers, ClientOptions: file.Options, Group: "billing", Topics: []string{"orders"}},
		func(_ context.Context, r *headway.Record) error {
			fmt.Println(string(r.Value))
			cancel()
			return nil
		},
		headway.Config{},
	)
	if err != nil {
		log.Panic(err)
	}
	if err := consumer.Run(ctx); err != nil {
		log.Panic(err)
	}
	// Output:
	// not used by Headway: acks
	// placed
}

// securedCluster starts a stand-in for Kafka, and writes its client.properties.
func securedCluster() (path string, stop func()) {
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"), kfake.EnableSASL(),
		kfake.Superuser("SCRAM-SHA-512", "billing", "changeit"))
	dir, err := os.MkdirTemp("", "clientfile")
	if err != nil {
		log.Panic(err)
	}
	path = filepath.Join(dir, "client.properties")
	err = os.WriteFile(path, []byte("bootstrap.servers="+cluster.ListenAddrs()[0]+`
security.protocol=SASL_PLAINTEXT
sasl.mechanism=SCRAM-SHA-512
sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \
    username="billing" password="changeit";
acks=all
`), 0o600)
	if err != nil {
		log.Panic(err)
	}
	return path, func() {
		cluster.Close()
		os.RemoveAll(dir)
	}
}
