//! Running sums that give a mean and a spread.

/// Weighted sums of values and of their squares.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Moments {
    /// The sum of the weights.
    pub weight: f64,
    /// The weighted sum of the values.
    pub sum: f64,
    squares: f64,
    least: f64,
    most: f64,
}

impl Default for Moments {
    fn default() -> Self {
        Self { weight: 0.0, sum: 0.0, squares: 0.0, least: f64::INFINITY, most: f64::NEG_INFINITY }
    }
}

impl Moments {
    /// Adds a value.
    pub fn add(&mut self, value: f64, weight: f64) {
        self.add_group(value, 0.0, weight);
    }

    /// Adds values that are known only by their mean and standard deviation.
    pub fn add_group(&mut self, mean: f64, deviation: f64, weight: f64) {
        self.weight += weight;
        self.sum += weight * mean;
        self.squares += weight * (mean * mean + deviation * deviation);
        self.least = self.least.min(mean - deviation);
        self.most = self.most.max(mean + deviation);
    }

    /// Equal values give that very value, whatever the sums have rounded away.
    pub fn mean(&self) -> Option<f64> {
        let mean = if self.least == self.most { self.least } else { self.sum / self.weight };
        mean.is_finite().then_some(mean)
    }

    /// The standard deviation.
    pub fn deviation(&self) -> Option<f64> {
        let mean = self.mean()?;
        if self.least == self.most {
            return Some(0.0);
        }
        Some((self.squares / self.weight - mean * mean).max(0.0).sqrt()).filter(|d| d.is_finite())
    }

    /// The least and the greatest value, if each was added by itself.
    pub fn extremes(&self) -> Option<(f64, f64)> {
        (self.least <= self.most).then_some((self.least, self.most))
    }
}
