package source

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"slices"
	"strings"
)

// Traits tell a helper that many faults pass through, such as die or xmalloc, from other code.
type Traits struct {
	// Typed is set if the debug information has the signature, which -gline-tables-only leaves out.
	Typed bool
	// NoReturn is set if the function is declared so, or if its code has no way back to the caller.
	NoReturn bool
	// Parameters is set if it has any. C++'s this counts.
	Parameters bool
	// ReturnsBytes is set if its result is a pointer to void or to bytes.
	ReturnsBytes bool
	// HandsOut is set if it can give a block to its caller: its result is a pointer or a struct, or
	// a parameter points to a pointer or a struct that is not const.
	HandsOut bool
}

// A function is what the copies of one function have in common.
type function struct {
	name, symbol string
	file         string
	start        int
	traits       Traits
}

const (
	attrMIPSLinkageName dwarf.Attr = 0x2007 // DW_AT_linkage_name before DWARF 4
	// maxReferences bounds a chain of references, which in a damaged file may be a circle.
	maxReferences = 32
)

// function describes the function of an entry. A copy refers to the definition for what it does
// not say itself, and that to the declaration.
func (m *Module) function(offset dwarf.Offset) (*function, error) {
	return m.follow(offset, maxReferences)
}

func (m *Module) follow(offset dwarf.Offset, references int) (*function, error) {
	if f := m.functions[offset]; f != nil {
		return f, nil
	}
	reader := m.dwarf.Reader()
	reader.Seek(offset)
	entry, err := reader.Next()
	if entry == nil || references == 0 {
		return nil, cmp.Or(err, errors.New("a function refers to no other"))
	}
	f := &function{}
	if origin, found := entry.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset); found {
		if f, err = m.follow(origin, references-1); err == nil {
			m.functions[offset] = f
		}
		return f, err
	}
	if declaration, found := entry.Val(dwarf.AttrSpecification).(dwarf.Offset); found {
		declared, err := m.follow(declaration, references-1)
		if err != nil {
			return nil, err
		}
		*f = *declared
	}
	mangled := cmp.Or(text(entry, dwarf.AttrLinkageName), text(entry, attrMIPSLinkageName))
	symbol := cmp.Or(mangled, f.symbol, text(entry, dwarf.AttrName))
	f.file = cmp.Or(m.declaredIn(entry), f.file) // this parses its unit, and so finds its owner
	if symbol != f.symbol {
		f.symbol, f.name = symbol, NameOfSymbol(symbol)
		if entry.Val(dwarf.AttrExternal) == nil { // else it is extern "C"
			f.name = m.qualifier(m.owners[offset], references) + f.name
		}
	}
	f.start = cmp.Or(number(entry, dwarf.AttrDeclLine), f.start)
	m.addTraits(&f.traits, entry, reader)
	m.functions[offset] = f
	return f, nil
}

// qualifier returns what a mangled name would have before the function's own, such as "image::".
func (m *Module) qualifier(o *owner, references int) string {
	if o == nil {
		return ""
	}
	name := text(o.entry, dwarf.AttrName)
	switch {
	case o.entry.Tag == dwarf.TagSubprogram:
		if f, err := m.follow(o.entry.Offset, references-1); err == nil {
			name = f.name
		}
	case o.entry.Tag == dwarf.TagNamespace:
		name = cmp.Or(name, "(anonymous namespace)")
	case name == "" || strings.HasPrefix(name, "<lambda"):
		name = "{lambda}"
	}
	return m.qualifier(o.outer, references) + PlainName(name) + "::"
}

func text(entry *dwarf.Entry, attribute dwarf.Attr) string {
	value, _ := entry.Val(attribute).(string)
	return value
}

// addTraits reads a function's entry, and its children from the reader.
func (m *Module) addTraits(t *Traits, entry *dwarf.Entry, children *dwarf.Reader) {
	t.NoReturn = t.NoReturn || entry.Val(dwarf.AttrNoreturn) != nil
	for _, sign := range []dwarf.Attr{dwarf.AttrType, dwarf.AttrPrototyped, dwarf.AttrExternal, dwarf.AttrDeclFile} {
		t.Typed = t.Typed || entry.Val(sign) != nil
	}
	if result, _ := m.typeOf(entry); isPointer(result) {
		pointee, _ := m.typeOf(result)
		t.ReturnsBytes = pointee == nil || isByte(pointee)
		t.HandsOut = true
	} else if isStruct(result) {
		t.HandsOut = true
	}
	// Only the parameters of a template come before the function's own.
	for entry.Children {
		child, _ := children.Next()
		if !hasTag(child, dwarf.TagFormalParameter) && !isTemplateParameter(child) {
			break
		}
		children.SkipChildren()
		if child.Tag != dwarf.TagFormalParameter {
			continue
		}
		t.Typed, t.Parameters = true, true
		if parameter, _ := m.typeOf(child); isPointer(parameter) {
			pointee, constant := m.typeOf(parameter)
			if !constant && (isPointer(pointee) || isStruct(pointee)) {
				t.HandsOut = true
			}
		}
	}
}

// typeOf returns an entry's type without typedefs and qualifiers, or nil for void.
func (m *Module) typeOf(entry *dwarf.Entry) (_ *dwarf.Entry, constant bool) {
	reader := m.dwarf.Reader()
	for range maxReferences {
		offset, found := entry.Val(dwarf.AttrType).(dwarf.Offset)
		if !found {
			break
		}
		reader.Seek(offset)
		if entry, _ = reader.Next(); entry == nil {
			break
		}
		switch entry.Tag {
		case dwarf.TagConstType:
			constant = true
		case dwarf.TagTypedef, dwarf.TagVolatileType, dwarf.TagRestrictType, dwarf.TagAtomicType:
		default:
			return entry, constant
		}
	}
	return nil, constant
}

func hasTag(entry *dwarf.Entry, tags ...dwarf.Tag) bool {
	return entry != nil && slices.Contains(tags, entry.Tag)
}

func isByte(t *dwarf.Entry) bool {
	return hasTag(t, dwarf.TagBaseType) && number(t, dwarf.AttrByteSize) == 1
}

func isPointer(t *dwarf.Entry) bool {
	return hasTag(t, dwarf.TagPointerType, dwarf.TagReferenceType, dwarf.TagRvalueReferenceType)
}

func isStruct(t *dwarf.Entry) bool {
	return hasTag(t, dwarf.TagStructType, dwarf.TagClassType, dwarf.TagUnionType)
}

func isTemplateParameter(entry *dwarf.Entry) bool {
	const gnuTemplates, gnuPack dwarf.Tag = 0x4106, 0x4107
	return hasTag(entry, dwarf.TagTemplateTypeParameter, dwarf.TagTemplateValueParameter, gnuTemplates, gnuPack)
}
