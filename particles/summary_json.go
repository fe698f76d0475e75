package particles

import (
	"encoding/json"
	"math"
)

// summaryJSON points at the members of a Summary. JSON has no NaN or infinity, so each is null.
type summaryJSON struct {
	Mean *float64 `json:"mean"`
	SD   *float64 `json:"sd"`
	Q05  *float64 `json:"q05"`
	Q50  *float64 `json:"q50"`
	Q95  *float64 `json:"q95"`
}

// MarshalJSON implements [json.Marshaler]. A number that is not finite is null.
func (s Summary) MarshalJSON() ([]byte, error) {
	orNull := func(x float64) *float64 {
		if math.IsNaN(x) || math.IsInf(x, 0) {
			return nil
		}
		return &x
	}
	return json.Marshal(summaryJSON{orNull(s.Mean), orNull(s.SD), orNull(s.Q05), orNull(s.Q50), orNull(s.Q95)})
}

// UnmarshalJSON implements [json.Unmarshaler]. Null reads as NaN.
func (s *Summary) UnmarshalJSON(data []byte) error {
	nan := math.NaN()
	*s = Summary{nan, nan, nan, nan, nan}
	return json.Unmarshal(data, &summaryJSON{&s.Mean, &s.SD, &s.Q05, &s.Q50, &s.Q95})
}
