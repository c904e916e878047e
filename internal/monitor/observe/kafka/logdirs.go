package kafka

import (
	"context"
	"errors"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/kafkaconn/acl"
	"github.com/headway/headway/internal/kafkaconn/cluster"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/snapshot"
)

// readLogDirs reads the disks and the logs' sizes, and returns a note if any are missing.
func (o *Observer) readLogDirs(ctx context.Context, snap *snapshot.Snapshot) string {
	if o.logDirsRefusal.active() {
		return o.logDirsRefusal.note
	}
	brokers := o.cluster.Reachable()
	responses := make([]*kmsg.DescribeLogDirsResponse, len(brokers))
	errs := make([]error, len(brokers))
	var all sync.WaitGroup
	for i, b := range brokers {
		all.Go(func() {
			request := kmsg.NewPtrDescribeLogDirsRequest()
			responses[i], errs[i] = cluster.Ask[*kmsg.DescribeLogDirsResponse](ctx, b.Conn(cluster.Extras), request)
		})
	}
	all.Wait()

	var note string
	refused, blank := false, true
	for i, err := range errs {
		if err == nil {
			err = logDirsError(responses[i])
		}
		switch {
		case errors.Is(err, kerr.ClusterAuthorizationFailed):
			refused = true
		case cluster.Unsupported(err):
			note = noLogDirs + "the broker lacks the DescribeLogDirs API."
		case err != nil:
			note = noLogDirs + "a broker failed the DescribeLogDirs request."
		default:
			for j := range responses[i].Dirs {
				dir := &responses[i].Dirs[j]
				addLogDir(snap, brokers[i].ID, dir)
				blank = blank && len(dir.Topics) == 0 && dir.TotalBytes <= 0
			}
		}
	}
	// Redpanda refuses with empty folders and no error.
	if refused || note == "" && blank && len(snap.Topics) > 0 {
		o.logDirsRefusal.refuse(o.whyNoLogDirs(ctx))
		return o.logDirsRefusal.note
	}
	if note == "" {
		o.logDirsRefusal = refusal{wasAllowed: true}
	}
	return note
}

// whyNoLogDirs advises an ACL only if it is missing: Confluent Cloud refuses everyone.
func (o *Observer) whyNoLogDirs(ctx context.Context) string {
	if rights, _ := acl.OnCluster(ctx, o.cluster); rights.MayDescribe() {
		return noLogDirs + "this service does not reveal them."
	}
	return noLogDirs + "they need the Describe ACL on the cluster."
}

func logDirsError(response *kmsg.DescribeLogDirsResponse) error {
	const firstVersionWithError = 3
	if response.Version < firstVersionWithError && len(response.Dirs) == 0 { // How they used to deny it.
		return kerr.ClusterAuthorizationFailed
	}
	return kerr.ErrorForCode(response.ErrorCode)
}

func addLogDir(snap *snapshot.Snapshot, broker int32, dir *kmsg.DescribeLogDirsResponseDir) {
	if dir.ErrorCode != 0 {
		return
	}
	disk := snapshot.Disk{Broker: broker, Dir: dir.Dir, TotalBytes: dir.TotalBytes, UsableBytes: dir.UsableBytes}
	for _, t := range dir.Topics {
		topic := snap.Topics[t.Topic]
		for _, p := range t.Partitions {
			disk.LogBytes += p.Size
			if topic != nil && topic.HasPartition(p.Partition) && !p.IsFuture && topic.Logs[p.Partition].Leader == broker {
				topic.Logs[p.Partition].Bytes = maybe.Of(p.Size)
			}
		}
	}
	if disk.TotalBytes > 0 && disk.UsableBytes >= 0 {
		snap.Disks = append(snap.Disks, disk)
	}
}
