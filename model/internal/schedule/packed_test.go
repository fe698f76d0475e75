package schedule

import (
	"math"
	"reflect"
	"testing"
)

func TestPackedRowsKeepTheirFormat(t *testing.T) {
	rows := Batch{[]float64{0, 1, 0.1, -2, math.Inf(1), 5e-324}, []Origin{{300, -1, 2}, {301, 7, 1}}}
	const stored = "\xac\x02\x01\x02" + "\x00" + "\xbf\xe0\x03" + "\xbf\xf2\xe6\xcc\x99\xb3\xe6\xcc\x9a\x01" + "\xc0\x01" +
		"\xad\x02\x0e\x01" + "\xff\xe0\x03" + "\x80\x80\x80\x80\x80\x80\x80\x80\x01"
	if got := rows.Pack(2); string(got) != stored {
		t.Errorf("packed as %q", got)
	}
	if got, whole := Packed(stored).Unpack(2); !whole || !reflect.DeepEqual(got, rows) {
		t.Errorf("unpacked as %v, whole %v", got, whole)
	}
	const firstOrigin = 20
	for cut := 1; cut < len(stored); cut++ {
		if _, whole := Packed(stored[:cut]).Unpack(2); whole != (cut == firstOrigin) {
			t.Errorf("the first %d bytes are whole: %v", cut, whole)
		}
	}
}
