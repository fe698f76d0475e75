package model

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/gibbs/model/internal/schedule"
)

// A Message holds rows: one JSON object, an array of them, JSON Lines, or bare
// numbers if the model reads one field.
type Message struct {
	// Values holds rows of numbers, in place of Data: end to end, each in the order of
	// [Description.Fields]. NaN is a missing value. It is not kept.
	Values []float64

	Key      string    // Ignored if the model takes its keys from the rows.
	Data     []byte    // Not kept.
	Sequence uint64    // Reported with a rejection.
	Time     time.Time // When it was stored. Zero means now.

	// Forget makes the message drop a key, with all its rows so far, in place of holding rows.
	// It names the key if the model takes its keys from the rows. Otherwise Key does.
	Forget *string
}

// Ingest queues the rows of m, and returns before they are learnt. It waits while
// the queues are full, unless they are full of slow keys' rows, which move to disk.
// A bad row is no error: it goes to [OnReject], and the rest count.
// After an error, nothing of m has been taken, or else the Set has failed: it fails if ctx
// ends during a message whose expressions need seconds more, since half a message must never be saved.
func (s *Set) Ingest(ctx context.Context, m Message) error {
	if err := s.checkValues(m); err != nil {
		return err
	}
	err := s.admission.ingest(ctx, m, s.fail)
	if err == nil {
		s.lastMessage.Store(m.Sequence)
		s.SetRead(m.Sequence)
	}
	return err
}

func (p *plan) checkValues(m Message) error {
	switch {
	case len(m.Values) == 0:
	case len(m.Data) > 0:
		return errors.New("the message has both Data and Values")
	case len(m.Values)%len(p.Fields) != 0:
		return fmt.Errorf("the message has %d values, and each row of %s has %d: %s", len(m.Values), p.Name, len(p.Fields), strings.Join(p.Fields, ", "))
	}
	return nil
}

// Feed returns a feed of the rows of r. The rows belong to key, unless the model takes its keys from them.
// A Feed must not be used at the same time as another, or as Ingest, Flush or Cut.
func (s *Set) Feed(r Rows, key string) *Feed {
	f := &Feed{source: s.admission.newSource(r), admission: s.admission}
	s.admission.setKey(f.source, key)
	f.source.numbersRows = s.options.onScore != nil
	if setting, length := s.spec.lengthOfTime(); length > 0 && f.source.clock == nil {
		f.unfit = errors.New(s.Name + ": " + setting + " is a length of time, so a file needs the setting time, naming the field that dates each row")
	}
	if runs, ok := r.(runReader); ok && runs.HasRuns() && f.source.takesRowsAsRead() && !f.source.numbersRows {
		f.runs, f.fits = runs, f.source.fits
	}
	return f
}

// A runReader may be able to give the rows after the current one at less cost, if they are plain numbers on lines of their own.
type runReader interface {
	HasRuns() bool
	AppendRun(dst []float64, width int, fits func(row []float64) bool) []float64
}

// A Feed takes rows into a Set from a file's reader, one at a time.
type Feed struct {
	admission *admission
	source    *source
	unfit     error // Why no row of the file can be taken.

	runs runReader // Nil unless the model has a use for them.
	fits func(row []float64) bool
}

// Add takes the reader's current row. For a bad row it returns what [Rows.Reject] does;
// any other error is final. A row that the sampler refuses later goes to [OnReject].
// If the reader allows it, Add also takes the good rows that follow, and moves the reader past them.
func (f *Feed) Add(ctx context.Context) error {
	if f.unfit != nil {
		return f.unfit
	}
	err := f.admission.addFileRow(ctx, f.source)
	if err == nil && f.runs != nil {
		f.addRun()
	}
	return err
}

// addRun fills the stage with the rows that follow one just taken, which go to the same key.
func (f *Feed) addRun() {
	src, stage := f.source, &f.admission.stage
	start := len(stage.values)
	if src.last == nil || start >= stageValues {
		return
	}
	end := stageValues + src.width
	stage.values = f.runs.AppendRun(slices.Grow(stage.values, end-start)[:start:end], src.width, f.fits)
	if count := int64(len(stage.values)-start) / int64(src.width); count > 0 {
		stage.add(src.last, schedule.Origin{Position: int64(src.reader.Line()) - count + 1, Rows: count})
	}
}
