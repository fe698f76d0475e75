package files

import (
	"bytes"
	"math"
	"slices"
	"time"

	"example.com/gibbs/internal/rows"
)

// Spellings of a date that only a table may have.
var (
	// orderedDates need the file or the user to say which part comes first.
	orderedDates = map[string][]string{"dmy": {"2/1/2006", "2-1-2006"}, "mdy": {"1/2/2006", "1-2-2006"}}
	// shortDates need the user: even the year could be anywhere, or the order is against custom.
	shortDates = map[string][]string{
		"dmy": {"2/1/06", "2-1-06", "2.1.06"},
		"mdy": {"1/2/06", "1-2-06", "1.2.06", "1.2.2006"},
		"ymd": {"06/1/2", "06-1-2", "06.1.2", "20060102"},
	}
)

// serialEpoch is 1970-01-01 in a spreadsheet's days.
const serialEpoch = 25569

// time returns a field in seconds since 1970. Beyond what a message may hold, it
// reads the spellings that the user has chosen or that the column's dates settle.
func (t *table) time(field int) (float64, error) {
	c := &t.r.Cells[field]
	if c.Kind == rows.Spelt {
		if at, ok := t.ownDates.ParseAs(c.Text, t.dateSpellings); ok {
			return t.r.CheckSeconds(field, rows.Seconds(at))
		}
		if at, ok := t.clearDates.Parse(c.Text); ok {
			return t.r.CheckSeconds(field, rows.Seconds(at))
		}
		if err := t.r.Interpret(field); err != nil {
			return 0, err
		}
	}
	switch {
	case c.Kind == rows.Parsed:
		at, err := t.numberedTime(field)
		if err != nil {
			return 0, err
		}
		return t.r.CheckSeconds(field, at)
	case c.Kind == rows.Spelt && t.dateSpellings == nil:
		if err := t.settleDates(field); err != nil {
			return 0, err
		} else if t.dateSpellings != nil {
			return t.time(field)
		}
	}
	return t.r.Time(field) // It says what is wrong.
}

// numberedTime reads a number as a time. It stops if a table's first one looks like a date.
func (t *table) numberedTime(field int) (float64, error) {
	c := &t.r.Cells[field]
	if t.dates == "serial" {
		return math.Round((c.Number-serialEpoch)*86400e3) / 1e3, nil
	}
	if t.dates == "ymd" || t.dates == "" {
		at, err := time.Parse("20060102", string(c.Text))
		switch packed := err == nil && at.Year() >= 1900 && at.Year() < 2100; {
		case packed && t.dates == "ymd":
			return rows.Seconds(at), nil
		case t.dates == "ymd":
			return 0, t.r.Refuse(field, "a date such as 20240131")
		case packed:
			return 0, t.ambiguous(field, "%s could be a date or seconds since 1970; say which with --dates ymd or --dates seconds", rows.Excerpt(c.Text))
		case c.Number > 30000 && c.Number < 60000:
			return 0, t.ambiguous(field, "%s could be a spreadsheet's date or seconds since 1970; say which with --dates serial or --dates seconds", rows.Excerpt(c.Text))
		}
		t.dates = "seconds"
	}
	return rows.EpochSeconds(c.Number), nil
}

// settleDates finds the order of a date such as 01/02/2024, if the field is one, from the dates after it.
func (t *table) settleDates(field int) error {
	text := t.r.Cells[field].Text
	if len(possibleOrders(text, shortDates)) > 0 {
		return t.ambiguous(field, "%s does not show the order of its day, month and year; say with --dates dmy, mdy or ymd", rows.Excerpt(text))
	}
	if len(possibleOrders(text, orderedDates)) == 0 {
		return nil
	}
	for record := range t.recordsAhead(math.MaxInt) {
		if column := t.r.Columns[field]; column < len(record) {
			if orders := possibleOrders(record[column], orderedDates); len(orders) == 1 {
				t.dateSpellings = orderedDates[orders[0]]
				return nil
			}
		}
	}
	return t.ambiguous(field, "%s could have the day or the month first; say which with --dates dmy or --dates mdy", rows.Excerpt(text))
}

// possibleOrders returns the orders in which text starts with a date.
func possibleOrders(text []byte, spellings map[string][]string) (orders []string) {
	if end := bytes.IndexAny(text, " T,:"); end >= 0 {
		text = text[:end]
	}
	if len(text) < len("1/2/06") || len(text) > len("01/02/2006") || !rows.IsDigit(text[0]) {
		return nil
	}
	for order, layouts := range spellings {
		if slices.ContainsFunc(layouts, func(layout string) bool {
			_, err := time.Parse(layout, string(text))
			return err == nil
		}) {
			orders = append(orders, order)
		}
	}
	return orders
}
