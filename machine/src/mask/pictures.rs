//! Blots out pictures that are drawn with characters, such as a QR code. Their spaces say as much as
//! their marks do.

/// Fewer marks in a row are a cursor, a bar or a heading.
const FEWEST_MARKS: usize = 4;

/// What a mark of a picture becomes, if `c` can be one.
fn filling(c: char) -> Option<char> {
    match c {
        '\u{2580}'..='\u{259f}' => Some('█'),
        '#' => Some('-'),
        _ => None,
    }
}

/// Fills each row of a picture in `masked`, which has one character for each of `original`.
pub(super) fn fill(original: &[char], masked: &mut [char]) {
    let is_in_picture = |c: &char| matches!(c, ' ' | '\u{a0}') || filling(*c).is_some();
    let mut start = 0;
    for stretch in original.chunk_by(|a, b| is_in_picture(a) && is_in_picture(b)) {
        let marks = (start..).zip(stretch);
        let marks = Vec::from_iter(marks.filter_map(|(place, &c)| Some((place, filling(c)?))));
        if let [(first, filling), .., (last, _)] = marks[..]
            && marks.len() >= FEWEST_MARKS
        {
            masked[first..=last].fill(filling);
        }
        start += stretch.len();
    }
}
