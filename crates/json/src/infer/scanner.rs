//! Records JSON values in a tree of [`TypeNode`]s. A value that has only known keys and kinds is
//! checked against the tree, without an allocation.

use nestwright_schema_ops::plan::{MAX_DEPTH, MAX_LEAVES};

use super::node::{MAX_STRUCT_KEYS, Member, ObjectNode, Occurrence, TreeState, TypeNode};
use crate::error::{Error, ErrorKind, ValueKind};
use crate::field_names::KeyMatch;
use crate::number::parse_non_finite;
use crate::parser::Parser;

/// The maximum size of a tree. It exceeds [`MAX_LEAVES`], because a map or JSON text is one leaf.
pub(super) const MAX_NODE_COUNT: usize = 10 * MAX_LEAVES;

/// The context of one top-level value. Each `depth` parameter counts the enclosing containers.
pub(super) struct ValueScanner<'a> {
    pub(super) state: &'a mut TreeState,
    /// The [`Occurrence::order`] of the next new key or kind.
    pub(super) next_order: &'a mut u64,
    pub(super) get_line: &'a dyn Fn() -> u64,
    /// Whether the value is a row, whose keys must be columns.
    pub(super) is_row: bool,
}

impl ValueScanner<'_> {
    /// Records the next value of `parser` in `node`.
    #[inline(always)]
    pub(super) fn scan_value(
        &mut self,
        node: &mut TypeNode,
        parser: &mut Parser,
        depth: usize,
    ) -> Result<(), Error> {
        match parser.peek()? {
            b'"' => {
                // Beside any other string, `"NaN"` is a string.
                if !node.has_kind(ValueKind::String) || parser.parse_plain_string().is_none() {
                    parser.call_with_copy(|parser| self.scan_string(node, parser))?;
                }
            }
            b'n' => parser.skip_literal(b"null")?,
            b't' => {
                parser.skip_literal(b"true")?;
                self.record_kind(node, ValueKind::Boolean);
            }
            b'f' => {
                parser.skip_literal(b"false")?;
                self.record_kind(node, ValueKind::Boolean);
            }
            b'{' => *parser = self.scan_object(node, *parser, depth)?,
            b'[' => *parser = self.scan_array(node, *parser, depth)?,
            _ => {
                let start = *parser;
                match parser.parse_short_number() {
                    Some(number) if node.numeric_stats.covers_number(number) => {}
                    Some(_) => node.numeric_stats.add_number(parser.get_text_since(start)),
                    None => node
                        .numeric_stats
                        .add_number(parser.call_with_copy(Parser::skip_value)?),
                }
                self.record_kind(node, ValueKind::Number);
            }
        }
        Ok(())
    }

    /// Records the string at `parser` in `node`.
    #[inline(never)]
    fn scan_string(&mut self, node: &mut TypeNode, parser: &mut Parser) -> Result<(), Error> {
        if parser.parse_any_string(|content| parse_non_finite(content.as_bytes()).is_some())? {
            node.numeric_stats.add_non_finite();
            self.record_kind(node, ValueKind::NonFiniteString);
        } else {
            self.record_kind(node, ValueKind::String);
        }
        Ok(())
    }

    #[inline(always)]
    fn record_kind(&mut self, node: &mut TypeNode, kind: ValueKind) {
        if !node.has_kind(kind) {
            node.add_kind(kind, self.create_occurrence());
        }
    }

    #[cold]
    fn create_occurrence(&mut self) -> Occurrence {
        *self.next_order += 1;
        Occurrence {
            order: *self.next_order - 1,
            line: (self.get_line)(),
        }
    }

    /// Records the object at `parser` in `node`, and returns the position after it.
    #[inline(never)]
    fn scan_object<'t>(
        &mut self,
        node: &mut TypeNode,
        mut parser: Parser<'t>,
        depth: usize,
    ) -> Result<Parser<'t>, Error> {
        check_depth(depth)?;
        self.record_kind(node, ValueKind::Object);
        let object = node.object.get_or_insert_default();
        let mut previous_index = None;
        let mut key_count = 0;
        let mut has_member = parser.start_object()?;
        while has_member {
            previous_index = match object.names.skip_predicted_key(&mut parser, previous_index) {
                Some(index) => Some(index),
                None => parser.call_with_copy(|parser| {
                    self.find_member(object, parser, previous_index, depth)
                })?,
            };
            let child = match previous_index {
                Some(index) => &mut object.members[index].node,
                None => object.other_values.get_or_insert_default(),
            };
            if let Err(error) = self.scan_value(child, &mut parser, depth + 1) {
                let name = previous_index.map_or("value", |index| &object.names.as_slice()[index]);
                return Err(error.with_parent_field(name));
            }
            key_count += 1;
            has_member = parser.continue_object()?;
        }
        object.object_count += 1;
        object.key_count += key_count;
        Ok(parser)
    }

    /// Parses a key, and returns the index of its member, which it adds if the key is new. Returns
    /// `None` if the value belongs to [`ObjectNode::other_values`].
    #[inline(never)]
    fn find_member(
        &mut self,
        object: &mut ObjectNode,
        parser: &mut Parser,
        previous_index: Option<usize>,
        depth: usize,
    ) -> Result<Option<usize>, Error> {
        let name = match object.names.parse_key(parser, previous_index)? {
            KeyMatch::Field(index) => return Ok(Some(index)),
            KeyMatch::Unknown(name) => name,
        };
        // The check takes linear time, so it runs only when the number of keys has doubled.
        let member_count = object.members.len();
        if member_count > MAX_STRUCT_KEYS
            && member_count.is_power_of_two()
            && !(self.is_row && depth == 0)
            && object.is_too_wide()
        {
            object.collapse(self.state);
        }
        if object.other_values.is_some() && !self.state.keeps_key(&name) {
            return Ok(None);
        }
        self.state.node_count += 1;
        if self.state.node_count > MAX_NODE_COUNT {
            return Err(ErrorKind::TooManyFields.into());
        }
        let member = Member {
            first: self.create_occurrence(),
            node: TypeNode::default(),
        };
        Ok(Some(object.add_member(name.into(), member)))
    }

    /// Records the array at `parser` in `node`, and returns the position after it.
    #[inline(never)]
    fn scan_array<'t>(
        &mut self,
        node: &mut TypeNode,
        mut parser: Parser<'t>,
        depth: usize,
    ) -> Result<Parser<'t>, Error> {
        check_depth(depth)?;
        self.record_kind(node, ValueKind::Array);
        if !parser.start_array()? {
            return Ok(parser);
        }
        let element = node.element.get_or_insert_with(|| {
            self.state.node_count += 1;
            Box::default()
        });
        loop {
            self.scan_value(element, &mut parser, depth + 1)?;
            if !parser.continue_array()? {
                return Ok(parser);
            }
        }
    }
}

/// Fails if a container at `depth` is too deep. The top-level one is the row, which is no level.
#[inline(always)]
fn check_depth(depth: usize) -> Result<(), Error> {
    if depth > MAX_DEPTH {
        return Err(ErrorKind::TooDeep.into());
    }
    Ok(())
}
