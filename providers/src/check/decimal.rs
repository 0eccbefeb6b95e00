//! Exact numbers of any size.

/// `digits × 10^exponent / divisor`, with no zero at either end of the digits.
pub(super) struct Decimal {
    is_negative: bool,
    digits: String,
    exponent: i64,
    divisor: u64,
}

impl Decimal {
    /// Reads a number such as `-1,250.5`, `3/4` or `1e3`, unless its commas do not group thousands.
    pub(super) fn parse(number: &str) -> Option<Self> {
        let start = number.find(|it: char| it.is_ascii_digit() || it == '.')?;
        let is_negative = number[..start].contains(['-', '−', '–']);
        let (number, divisor) = number[start..].split_once('/').unwrap_or((&number[start..], "1"));
        let (number, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if fraction.contains(['.', ',']) || !is_well_grouped(whole) {
            return None;
        }
        let digits = whole.replace(',', "") + fraction;
        let exponent = i64::from(exponent.parse::<i32>().ok()?) - fraction.len() as i64;
        let divisor = divisor.parse().ok().filter(|&divisor| divisor > 0)?;
        let (digits, exponent) = normalize(&digits, exponent);
        Some(Self { is_negative: is_negative && !digits.is_empty(), digits, exponent, divisor })
    }

    /// This number times `10^places`.
    pub(super) fn shifted(&self, places: i64) -> Self {
        Self { exponent: self.exponent + places, digits: self.digits.clone(), ..*self }
    }

    fn times(&self, factor: u64) -> (String, i64) {
        let (mut product, mut carry) = (Vec::new(), 0);
        // The zeros make room for the last carry.
        for digit in self.digits.bytes().rev().chain([b'0'; 20]) {
            carry += u128::from(digit - b'0') * u128::from(factor);
            product.push(char::from(b'0' + (carry % 10) as u8));
            carry /= 10;
        }
        normalize(&product.iter().rev().collect::<String>(), self.exponent)
    }
}

impl PartialEq for Decimal {
    fn eq(&self, other: &Self) -> bool {
        self.is_negative == other.is_negative
            && self.times(other.divisor) == other.times(self.divisor)
    }
}

fn normalize(digits: &str, exponent: i64) -> (String, i64) {
    let zeros = digits.len() - digits.trim_end_matches('0').len();
    match digits.trim_matches('0') {
        "" => (String::new(), 0),
        digits => (digits.into(), exponent + zeros as i64),
    }
}

/// Accepts `1234`, `1,234,567` and the Indian `12,34,567`.
fn is_well_grouped(whole: &str) -> bool {
    let groups: Vec<_> = whole.split(',').map(str::len).collect();
    match groups[..] {
        [first, ref middle @ .., last] => {
            let are_all = |size| first <= size && middle.iter().all(|&it| it == size);
            last == 3 && !whole.starts_with('0') && (are_all(3) || are_all(2))
        }
        _ => true,
    }
}
