package jet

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
	consumerLife = 30 * time.Second // How long the server keeps an idle consumer.

	scanBatch = 4096

	// listedSubjectBytes is more than a subject of ours takes in a listing, beyond the filter's own length.
	listedSubjectBytes = 80
)

// A Lookup names one stored message: the one at a sequence, the first from it
// that matches a subject, or the last on a subject.
type Lookup struct {
	Sequence uint64 `json:"seq,omitempty"`
	NextFor  string `json:"next_by_subj,omitempty"`
	LastFor  string `json:"last_by_subj,omitempty"`
}

type StoredMessage struct {
	Sequence uint64    `json:"seq"`
	Time     time.Time `json:"time"`
	Data     []byte    `json:"data"`
}

// AskLeader returns a stored message, or nil if there is none. The client library
// asks any replica where a stream allows it, and one that lags would deny the message.
func AskLeader(ctx context.Context, js jetstream.JetStream, stream string, which Lookup) (*StoredMessage, error) {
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
		Message *StoredMessage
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

// Peek returns the first message that a stream holds from a sequence on, or the zero mark.
func Peek(ctx context.Context, js jetstream.JetStream, stream jetstream.Stream, from uint64) (found Mark, err error) {
	info := stream.CachedInfo()
	if mayCrossLeaf(js.Conn(), info) {
		cfg := jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: from}
		err := Scan(ctx, stream, cfg, 1, func(_ string, message Mark) { found = message })
		if ErrorCode(err) != codeMaxConsumers && (err != nil || found.Sequence >= from) {
			return found, err
		}
		// The consumer may have been on a replica that lags. If the leader agrees, its reply is small.
	}
	message, err := AskLeader(ctx, js, info.Config.Name, Lookup{Sequence: from, NextFor: ">"})
	if message == nil {
		return Mark{}, err
	}
	return Mark{message.Sequence, message.Time.UnixNano()}, nil
}

// ListSubjects counts a stream's messages on each subject that matches a filter.
func ListSubjects(ctx context.Context, js jetstream.JetStream, name, filter string) (map[string]uint64, error) {
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return nil, err
	}
	info := stream.CachedInfo()
	// Half, as subjects may be added meanwhile.
	if fits := int64(info.State.NumSubjects)*int64(len(filter)+listedSubjectBytes) < js.Conn().MaxPayload()/2; !fits && mayCrossLeaf(js.Conn(), info) {
		counts := map[string]uint64{}
		err := Scan(ctx, stream, jetstream.ConsumerConfig{FilterSubject: filter}, info.State.Msgs, func(subject string, _ Mark) { counts[subject]++ })
		return counts, err
	}
	if info, err = stream.Info(ctx, jetstream.WithSubjectFilter(filter)); err != nil {
		return nil, err
	}
	return info.State.Subjects, nil
}

// Scan visits, without their bodies, up to limit of the messages that a new consumer has before it.
func Scan(ctx context.Context, stream jetstream.Stream, cfg jetstream.ConsumerConfig, limit uint64, visit func(subject string, message Mark)) error {
	cfg.HeadersOnly = true
	consumer, err := CreateConsumer(ctx, stream, cfg)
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
			visit(message.Subject(), MarkOf(meta))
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

func MarkOf(meta *jetstream.MsgMetadata) Mark {
	return Mark{meta.Sequence.Stream, meta.Timestamp.UnixNano()}
}

// CreateConsumer makes a throwaway consumer, which acknowledges nothing, within the stream's limits.
func CreateConsumer(ctx context.Context, stream jetstream.Stream, cfg jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	cfg.AckPolicy, cfg.MemoryStorage, cfg.Replicas = jetstream.AckNonePolicy, true, 1
	cfg.InactiveThreshold = min(consumerLife, cmp.Or(stream.CachedInfo().Config.ConsumerLimits.InactiveThreshold, consumerLife))
	return stream.CreateConsumer(ctx, cfg)
}

// Discard deletes a consumer that is finished with, even if ctx has ended. Failing that, the server does once it has been idle.
// The client library leaves its ordered consumers too, and an account may have few.
func Discard(ctx context.Context, js jetstream.JetStream, stream jetstream.Stream, consumer jetstream.Consumer, timeout time.Duration) {
	if info := consumer.CachedInfo(); info != nil && js.Conn().IsConnected() {
		_ = Attempt(context.WithoutCancel(ctx), timeout, func(ctx context.Context) error { return stream.DeleteConsumer(ctx, info.Name) })
	}
}

// A Mark tells one stored message from any other that is given its sequence later.
type Mark struct {
	Sequence uint64 `json:"sequence"`
	Time     int64  `json:"time"`
}
