package starter

import (
	"cmp"
	"errors"
	"io"
	"math"
	"regexp"
	"slices"

	"example.com/gibbs/cmd/updater/internal/files"
	"example.com/gibbs/internal/rows"
)

// surveyRows is how many rows a survey reads, so that it ends on an endless stream.
const surveyRows = 1_000_000

// A column sums up the numbers in one field.
type column struct {
	name        string
	count       float64
	mean, sum2  float64 // sum2 is Σ(x − mean)².
	first, last float64
	falls       bool      // Some value is below the one before.
	present     bool      // Some row has it, as a number or not.
	values      []float64 // Kept for the first column alone, which is the target.
	problem     error     // Why the first value that is not a number is not.

	levels map[string]bool // The first distinct values that are not written in digits.
	texts  float64         // How many values are not.
	words  float64         // How many of those are read as numbers all the same, such as yes, or the F of F and M.
	dated  bool            // The first of them is a time.

	ids     map[string]bool // The first values of a field that is named like an identifier; else nil.
	repeats int             // Of those.
}

const (
	maxIDs      = 100_000 // Enough to meet repeats among millions of users.
	fewestIDs   = 20      // Fewer values are more likely a category.
	leastRepeat = 0.01    // Repeats, as a share of the values. Fewer barely change an interval.
)

var idName = regexp.MustCompile(`[a-z](Id|ID)$|(?i:(^|[ ._-])(id|uid|uuid|user|userid|customer|visitor|session|account|client|device|subject|patient|participant)$)`)

func (c *column) readID(r *files.Reader, field int) {
	if id, err := r.Text(field); err != nil || len(c.ids) == maxIDs {
		return
	} else if c.ids[string(id)] {
		c.repeats++
	} else {
		c.ids[string(id)] = true
	}
}

// looksLikeCluster reports whether the field is an identifier that several rows share.
func (c *column) looksLikeCluster() bool {
	return len(c.ids) >= fewestIDs && float64(c.repeats) >= leastRepeat*float64(len(c.ids))
}

func (c *column) add(x float64) {
	if c.count++; c.count == 1 {
		c.first, c.last = x, x
	}
	step := x - c.mean
	c.mean += step / c.count
	c.sum2 += step * (x - c.mean)
	c.falls, c.last = c.falls || x < c.last, x
}

// scale is the standard deviation, or for a constant its size, or else 1.
func (c *column) scale() float64 {
	for _, s := range []float64{math.Sqrt(c.sum2 / c.count), math.Abs(c.mean)} {
		if s > 0 && !math.IsInf(s, 0) {
			return s
		}
	}
	return 1
}

// robustScale is scale, or if less the sd of a normal law with the same quartiles.
func (c *column) robustScale() float64 {
	slices.Sort(c.values)
	spread := (c.values[len(c.values)*3/4] - c.values[len(c.values)/4]) / 1.349
	return min(cmp.Or(spread, math.Inf(1)), c.scale())
}

var timeName = regexp.MustCompile(`(?i)(^|[ ._-])(at|ts|time|timestamp|date)$`)

func (c *column) isText(rows float64) bool { return c.count-c.words <= rows/2 && c.problem != nil }

// unfit says why a column of a file with this many rows is no feature, or returns "".
func (c *column) unfit(rows float64) string {
	switch {
	case c.isText(rows):
		return "not numbers"
	case c.count <= rows/2:
		return "mostly missing"
	case c.texts-c.words > max(2, rows/20): // A few may be stray lines, such as one of units. To skip many would choose the rows by this column.
		return "many values are not numbers"
	case c.sum2 == 0:
		return "constant"
	case !c.falls && c.count >= 10 && (c.first == 0 || c.first == 1) && c.last-c.first == c.count-1 && c.mean*2 == c.first+c.last:
		return "row numbers"
	case !c.falls && (c.first > 9e8 || c.first > 3e4 && timeName.MatchString(c.name)):
		return "times"
	case len(c.ids) >= fewestIDs:
		return "an identifier"
	case c.name == "intercept" || c.name == "sd":
		return "a parameter's name"
	}
	return ""
}

// survey sums up each of a reader's fields but the keys. It passes over bad rows, and notes the first.
func (d *Draft) survey(r *files.Reader) (columns []*column, count float64, err error) {
	numeric, labels, fields := d.numeric(), d.labels(), len(d.Fields())
	choosesFeatures := d.ChoosesFeatures()
	for r.Row() < surveyRows {
		if err := r.Next(); errors.Is(err, io.EOF) {
			break
		} else if isBadRow(err) {
			d.PassedOver = cmp.Or(d.PassedOver, err)
			continue
		} else if err != nil {
			return nil, 0, err
		}
		if count++; d.sample != nil {
			d.sample.offer(r)
		}
		for i, name := range r.Names {
			if i == len(columns) {
				columns = append(columns, &column{name: name})
				if idName.MatchString(name) {
					columns[i].ids = map[string]bool{}
				}
			}
			c := columns[i]
			if c.ids != nil {
				c.readID(r, i)
			}
			if slices.Contains(numeric, name) || !slices.Contains(labels, name) && (i < fields || choosesFeatures) {
				if err := c.read(r, i); err != nil {
					return nil, 0, err
				}
			}
		}
	}
	if count == 0 {
		return nil, 0, cmp.Or(d.PassedOver, errors.New("it has no rows"))
	}
	return columns, count, nil
}

func (c *column) read(r *files.Reader, field int) error {
	x, err := r.Number(field)
	switch {
	case err == nil:
		if c.add(x); field == 0 {
			c.values = append(c.values, x)
		}
		if !slices.ContainsFunc(r.Cells[field].Text, rows.IsDigit) {
			c.words++
			c.readLevel(r, field)
		}
	case errors.Is(err, rows.ErrMissing):
		return nil
	case !isBadRow(err):
		return err
	default:
		c.problem = cmp.Or(c.problem, err)
		c.readLevel(r, field)
	}
	c.present = true
	return nil
}

func isBadRow(err error) bool {
	_, bad := errors.AsType[*rows.Error](err)
	return bad
}
