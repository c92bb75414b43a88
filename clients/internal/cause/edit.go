package cause

import "fmt"

// String reads like `change "[" to "a" at offset 3`, and is safe to print.
func (e *Edit) String() string {
	switch {
	case len(e.After) == 0:
		return fmt.Sprintf("delete %s at offset %d", quote(e.Before), e.Offset)
	case len(e.Before) == 0:
		return fmt.Sprintf("insert %s at offset %d", quote(e.After), e.Offset)
	}
	return fmt.Sprintf("change %s to %s at offset %d", quote(e.Before), quote(e.After), e.Offset)
}

func quote(data []byte) string {
	const longest = 16
	if len(data) > longest {
		return fmt.Sprintf("%+q... (%d bytes)", data[:longest], len(data))
	}
	return fmt.Sprintf("%+q", data)
}
