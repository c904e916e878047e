package names

import (
	"crypto/sha256"
	"fmt"
)

// LongestQueue is the longest name that AMQP carries.
const LongestQueue = 255

// The prefixes of the queues that Headway declares for a RabbitMQ queue that it consumes.
const (
	RescuePrefix  = "headway.rescue."
	CrashesPrefix = "headway.crashes."
	StartsPrefix  = "headway.starts."
)

// OwnQueue names one of those queues.
func OwnQueue(prefix, queue string) string {
	if len(prefix+queue) > LongestQueue {
		return fmt.Sprintf("%s%x", prefix, sha256.Sum256([]byte(queue)))
	}
	return prefix + queue
}
