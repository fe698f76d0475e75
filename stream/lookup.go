package stream

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	scanBatch = 4096

	// listedSubjectBytes is more than a subject of ours takes in a listing, beyond the filter's own length.
	listedSubjectBytes = 80
)

// A lookup names one stored message: the one at a sequence, the first from it
// that matches a subject, or the last on a subject.
type lookup struct {
	Sequence uint64 `json:"seq,omitempty"`
	NextFor  string `json:"next_by_subj,omitempty"`
	LastFor  string `json:"last_by_subj,omitempty"`
}

type storedMessage struct {
	Sequence uint64    `json:"seq"`
	Time     time.Time `json:"time"`
	Data     []byte    `json:"data"`
}

// askLeader returns a stored message, or nil if there is none. The client library
// asks any replica where a stream allows it, and one that lags would deny the message.
func askLeader(ctx context.Context, js jetstream.JetStream, stream string, which lookup) (*storedMessage, error) {
	prefix := cmp.Or(strings.TrimSuffix(js.Options().APIPrefix, "."), "$JS.API")
	if domain := js.Options().Domain; domain != "" {
		prefix = "$JS." + domain + ".API"
	}
	body, err := json.Marshal(which)
	if err != nil {
		return nil, err
	}
	raw, err := js.Conn().RequestWithContext(ctx, prefix+".STREAM.MSG.GET."+stream, body)
	if err != nil {
		return nil, err
	}
	var reply struct {
		Message *storedMessage
		Error   *jetstream.APIError
	}
	if err := json.Unmarshal(raw.Data, &reply); err != nil {
		return nil, err
	}
	if reply.Error != nil && reply.Error.ErrorCode != jetstream.JSErrCodeMessageNotFound {
		return nil, reply.Error
	}
	return reply.Message, nil
}

// mayCrossLeaf reports whether a leaf node's link may lie between a client and a stream. JetStream's
// replies are not held to max_payload, and a server drops such a link when a larger one comes over it.
func mayCrossLeaf(nc *nats.Conn, info *jetstream.StreamInfo) bool {
	home := info.Cluster
	if home == nil {
		return true
	}
	return home.Leader != nc.ConnectedServerName() && (home.Name == "" || home.Name != nc.ConnectedClusterName())
}

// peek returns the first message that a stream holds from a sequence on, or the zero mark.
func peek(ctx context.Context, js jetstream.JetStream, stream jetstream.Stream, from uint64) (found mark, err error) {
	info := stream.CachedInfo()
	if mayCrossLeaf(js.Conn(), info) {
		cfg := jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: from}
		err := scan(ctx, stream, cfg, 1, func(_ string, message mark) { found = message })
		if errorCode(err) != codeMaxConsumers && (err != nil || found.Sequence >= from) {
			return found, err
		}
		// The consumer may have been on a replica that lags. If the leader agrees, its reply is small.
	}
	message, err := askLeader(ctx, js, info.Config.Name, lookup{Sequence: from, NextFor: ">"})
	if message == nil {
		return mark{}, err
	}
	return mark{message.Sequence, message.Time.UnixNano()}, nil
}

// listSubjects counts a stream's messages on each subject that matches a filter.
func listSubjects(ctx context.Context, js jetstream.JetStream, name, filter string) (map[string]uint64, error) {
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return nil, err
	}
	info := stream.CachedInfo()
	// Half, as subjects may be added meanwhile.
	if fits := int64(info.State.NumSubjects)*int64(len(filter)+listedSubjectBytes) < js.Conn().MaxPayload()/2; !fits && mayCrossLeaf(js.Conn(), info) {
		counts := map[string]uint64{}
		err := scan(ctx, stream, jetstream.ConsumerConfig{FilterSubject: filter}, info.State.Msgs, func(subject string, _ mark) { counts[subject]++ })
		return counts, err
	}
	if info, err = stream.Info(ctx, jetstream.WithSubjectFilter(filter)); err != nil {
		return nil, err
	}
	return info.State.Subjects, nil
}

// scan visits, without their bodies, up to limit of the messages that a new consumer has before it.
func scan(ctx context.Context, stream jetstream.Stream, cfg jetstream.ConsumerConfig, limit uint64, visit func(subject string, message mark)) error {
	cfg.HeadersOnly = true
	consumer, err := createConsumer(ctx, stream, cfg)
	if err != nil {
		return err
	}
	info := consumer.CachedInfo()
	defer func() { _ = stream.DeleteConsumer(ctx, info.Name) }() // Failing that, the server does once it has been idle.
	largest := uint64(cmp.Or(info.Config.MaxRequestBatch, scanBatch))
	for left := min(limit, info.NumPending); left > 0; {
		batch, err := consumer.FetchNoWait(int(min(left, largest)))
		if err != nil {
			return err
		}
		before := left
		for message := range batch.Messages() {
			meta, err := message.Metadata()
			if err != nil {
				return err
			}
			visit(message.Subject(), markOf(meta))
			left = min(left-1, meta.NumPending)
		}
		if err := errors.Join(batch.Error(), ctx.Err()); err != nil {
			return err
		} else if left == before { // The rest are slow to come, or were deleted meanwhile.
			return nats.ErrTimeout
		}
	}
	return nil
}

func markOf(meta *jetstream.MsgMetadata) mark {
	return mark{meta.Sequence.Stream, meta.Timestamp.UnixNano()}
}

// createConsumer makes a throwaway consumer, which acknowledges nothing, within the stream's limits.
func createConsumer(ctx context.Context, stream jetstream.Stream, cfg jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	cfg.AckPolicy, cfg.MemoryStorage, cfg.Replicas = jetstream.AckNonePolicy, true, 1
	cfg.InactiveThreshold = min(consumerLife, cmp.Or(stream.CachedInfo().Config.ConsumerLimits.InactiveThreshold, consumerLife))
	return stream.CreateConsumer(ctx, cfg)
}
