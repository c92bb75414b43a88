package shmproto

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// A packet is a Message as a msgpack map. Its fields are of few kinds, and are walked here: with
// caches as cold as a quiet daemon's, msgpack's general code took a sixth of that daemon's CPU.

// keys has the key of each field of Message, from its tag.
var keys = func() (keys []string) {
	for field := range reflect.TypeFor[Message]().Fields() {
		keys = append(keys, strings.TrimSuffix(field.Tag.Get("msgpack"), ",omitempty"))
	}
	return keys
}()

// encode leaves out the fields that are zero, but for the first, which is Op.
func (m *Message) encode() ([]byte, error) {
	fields, present := reflect.ValueOf(m).Elem(), make([]int, 0, 64)
	for i := range keys {
		if i == 0 || !fields.Field(i).IsZero() {
			present = append(present, i)
		}
	}
	packet := bytes.NewBuffer(make([]byte, 0, 256))
	encoder := msgpack.GetEncoder()
	defer msgpack.PutEncoder(encoder)
	encoder.Reset(packet)
	err := encoder.EncodeMapLen(len(present))
	for _, i := range present {
		err = cmp.Or(err, encoder.EncodeString(keys[i]), encodeField(encoder, fields.Field(i)))
	}
	return packet.Bytes(), err
}

func encodeField(encoder *msgpack.Encoder, field reflect.Value) error {
	switch {
	case field.Kind() == reflect.Uint64:
		return encoder.EncodeUint(field.Uint())
	case field.Type() == reflect.TypeFor[Partners](): // binary data, which unlike a string need not be UTF-8
		return encoder.EncodeBytes([]byte(field.String()))
	case field.Kind() == reflect.String:
		return encoder.EncodeString(field.String())
	case field.Kind() == reflect.Float64:
		return encoder.EncodeFloat64(field.Float())
	}
	return encoder.EncodeValue(field)
}

// decodeMessage is the one place where a peer's packet becomes a checked value.
func decodeMessage(packet []byte) (Message, error) {
	var m Message
	err := checkShape(packet)
	if err == nil {
		err = m.decode(packet)
	}
	if err == nil {
		err = m.check()
	}
	if err != nil {
		return Message{}, fmt.Errorf("%w: bad control packet: %w", ErrMalformed, err)
	}
	return m, nil
}

// decode skips the keys that it does not know.
func (m *Message) decode(packet []byte) error {
	decoder := msgpack.GetDecoder()
	defer msgpack.PutDecoder(decoder)
	decoder.Reset(bytes.NewReader(packet))
	fields := reflect.ValueOf(m).Elem()
	left, err := decoder.DecodeMapLen()
	for ; left > 0 && err == nil; left-- {
		var key string
		if key, err = decoder.DecodeString(); err != nil {
			break
		}
		if i := slices.Index(keys, key); i >= 0 {
			err = decodeField(decoder, fields.Field(i))
		} else {
			err = decoder.Skip()
		}
	}
	return err
}

func decodeField(decoder *msgpack.Decoder, field reflect.Value) error {
	switch field.Kind() {
	case reflect.Uint64:
		number, err := decoder.DecodeUint64()
		field.SetUint(number)
		return err
	case reflect.String:
		text, err := decoder.DecodeString()
		field.SetString(text)
		return err
	default:
		return decoder.DecodeValue(field)
	}
}

// checkShape proves that packet is exactly one map, that its nesting is bounded
// and that every declared length fits. The decoder recurses and allocates on the
// word of those declarations, so it must not see a packet before this has.
func checkShape(packet []byte) error {
	if len(packet) == 0 || !isMap(packet[0]) {
		return fmt.Errorf("it is not a msgpack map")
	}
	rest := bytes.NewReader(packet)
	decoder := msgpack.GetDecoder()
	defer msgpack.PutDecoder(decoder)
	decoder.Reset(rest) // a bytes.Reader is not buffered again, so rest tracks the decoder
	if err := skipValue(decoder, rest, 1); err != nil {
		return err
	}
	if rest.Len() > 0 {
		return fmt.Errorf("%d bytes follow the map", rest.Len())
	}
	return nil
}

func isMap(code byte) bool {
	return msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32
}

func skipValue(decoder *msgpack.Decoder, rest *bytes.Reader, depth int) error {
	code, err := decoder.PeekCode()
	if err != nil {
		return fmt.Errorf("it is cut short")
	}
	var children, payload int
	switch {
	case isMap(code):
		children, err = decoder.DecodeMapLen()
		children *= 2
	case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
		children, err = decoder.DecodeArrayLen()
	case msgpcode.IsString(code) || msgpcode.IsBin(code):
		payload, err = decoder.DecodeBytesLen()
	case msgpcode.IsExt(code):
		_, payload, err = decoder.DecodeExtHeader()
	default:
		err = decoder.Skip()
	}
	switch {
	case err != nil || children+payload > rest.Len():
		return fmt.Errorf("it is cut short, or declares more than it holds")
	case children > 0 && depth > maxNesting:
		return fmt.Errorf("it is nested deeper than the limit of %d", maxNesting)
	}
	for range children {
		if err := skipValue(decoder, rest, depth+1); err != nil {
			return err
		}
	}
	_, err = rest.Seek(int64(payload), io.SeekCurrent)
	return err
}
